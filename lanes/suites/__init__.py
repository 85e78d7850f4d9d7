"""What lanes knows of test suites: their runners, their reports and their source files."""
