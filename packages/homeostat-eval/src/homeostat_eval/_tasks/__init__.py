"""What a task is, what an assistant is told, and where tasks are found."""
