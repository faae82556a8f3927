"""The odds of a fault: how much better the kind's faults explain a period than health does."""
