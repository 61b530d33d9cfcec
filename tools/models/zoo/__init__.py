"""The models that make_zoo.py writes."""
