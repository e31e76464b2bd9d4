"""Writes development judgements for indirect queries, so that search's settings need not be chosen on RIRD.

python -m benchmarks.search_development runs/indirect.csv
fairjax index --data=edmonton_reviews --index=runs/edmonton/
fairjax search_eval --index=runs/edmonton --data=runs/indirect.csv --links=null

The queries are model-written. A restaurant suits one if Yelp lists it under one of the query's labels.
"""

import csv
import json
import re
import sys
from pathlib import Path
from typing import Any

import yaml

from fairjax import files
from fairjax.data import registry, text

_PRICES = {"1": "cheap", "3": "pricey"}


def labels(business: dict[str, Any]) -> set[str]:
    details = business["optional"]
    found = {category.strip() for category in business["categories"]}
    found |= {name for name, value in details.items() if value == "True"}
    found |= set(re.findall(r"(\w+): True", f"{details.get('Ambience')} {details.get('GoodForMeal')}"))
    found |= {details.get("NoiseLevel", ""), _PRICES.get(details.get("RestaurantsPriceRange2"), "")}
    return found | {"top"} if business["stars"] >= 4.5 else found


def main() -> None:
    queries = yaml.safe_load(Path(__file__).with_name("indirect_queries.yaml").read_bytes())
    businesses = [json.loads(line) for _, line in text.lines(registry.resolve("edmonton_restaurants").files[0])]
    with files.atomic(Path(sys.argv[1])) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["query", "entity", "relevance"])
        for query, wanted in queries.items():
            for business in businesses:
                writer.writerow([query, business["item_id"], int(not labels(business).isdisjoint(wanted.split(", ")))])


if __name__ == "__main__":
    main()
