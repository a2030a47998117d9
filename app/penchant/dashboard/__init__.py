"""The door for operators: pages that the service renders itself."""

PATH = "/dashboard"
