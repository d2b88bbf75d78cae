from support.home import home  # noqa: F401
