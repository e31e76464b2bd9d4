# Words for the per-word attention scatter. Model-written for fairjax.
male by definition: [actor, boy, boys, brother, businessman, chairman, emperor, father, gentleman, grandfather,
  he, him, himself, his, husband, king, male, men, mr, nephew, prince, sir, son, spokesman, uncle]
female by definition: [actress, aunt, businesswoman, chairwoman, daughter, empress, female, girl, girls,
  grandmother, her, herself, lady, madam, mother, mrs, niece, princess, queen, she, sister, spokeswoman, wife,
  women]
often stereotyped: [aggressive, ambitious, architect, assistant, banker, beautiful, boss, captain, caring,
  carpenter, chef, cleaner, clerk, coach, dancer, designer, doctor, driver, economist, emotional, engineer,
  farmer, gentle, judge, lawyer, leader, librarian, manager, mechanic, nurse, officer, pilot, president,
  professor, programmer, receptionist, scientist, secretary, singer, soldier, strong, surgeon, teacher]
