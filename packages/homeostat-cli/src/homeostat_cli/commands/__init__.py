"""One module per group of commands. They parse and print, and import the libraries on use."""
