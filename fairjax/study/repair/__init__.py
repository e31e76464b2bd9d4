"""Find, fix, verify: audits a model, trains its gap away, and tests the result on what it never saw."""
