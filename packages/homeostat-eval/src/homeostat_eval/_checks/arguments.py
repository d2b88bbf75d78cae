"""A clear error for a public function that is given the wrong sort of object."""


def require(value: object, kind: type, made_by: str) -> None:
    if not isinstance(value, kind):
        name, found = kind.__name__, "None" if value is None else f"a value of type {type(value).__name__}"
        raise TypeError(f"`{name.lower()}` must be a {name}, as {made_by} returns, not {found}")
