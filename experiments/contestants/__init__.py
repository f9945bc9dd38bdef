"""The same tasks, written for each library that jaxpinn is compared with."""
