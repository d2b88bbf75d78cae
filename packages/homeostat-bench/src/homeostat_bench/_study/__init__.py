"""A task file's study: joins its arms and tasks to the runner."""
