"""`/_/dashboard`: a page that shows a served network, and lets its owner act on it."""
