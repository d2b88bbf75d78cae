"""The keys of a task file that say where its commands run: `image`, `services` and `memory`."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field, ValidationInfo

from homeostat_bench._core.workspace import Image
from homeostat_bench._tasks.values import (
    Command,
    Id,
    Invalid,
    Section,
    as_number,
    as_seconds,
    as_text,
    beside,
    places_of,
    read_fixture,
)

_LEAST_MEMORY = 64 * 2**20


class Service(Section):
    run: Command = Field(description="The shell command that runs the server, in the foreground.")
    ready: Command = Field(description="A shell command that exits with 0 once the server answers.")
    timeout: Annotated[float, BeforeValidator(as_seconds)] = Field(
        60.0, description="How long it may take to become ready."
    )


def image_named(name: str) -> Image:
    if not re.fullmatch(r"[A-Za-z0-9][\w./:@-]{0,500}", name, re.ASCII) or name.lower().endswith("dockerfile"):
        fix = "Write one such as `python:3.12`, or `{dockerfile: PATH}` to have one built."
        raise Invalid("bad-image", f"`{name[:80]}` is not the name of an image.", fix)
    return Image(name=name)


def as_image(value: object, info: ValidationInfo) -> Image:
    if isinstance(value, str):
        image = image_named(as_text(value).strip())
    elif isinstance(value, dict) and value.keys() == {"dockerfile"} and isinstance(value["dockerfile"], str):
        fix = "Name the Dockerfile by its path from the task file's folder."
        image = Image(dockerfile=read_fixture(beside(value["dockerfile"], info), fix).source)
    else:
        raise Invalid("bad-image", "An image is a name or a Dockerfile.", "Write `NAME`, or `{dockerfile: PATH}`.")
    return places_of(info).images.setdefault(str(image), image)


def as_bytes(value: object) -> int:
    """Units are powers of 1,024, as Docker takes them."""
    example = "a size with its unit, such as `8 GB` or `512 MB`"
    size = re.fullmatch(r"([\d.,]+)\s*([mg])i?b?", str(value).strip(), re.IGNORECASE)
    if not size:
        raise Invalid("not-a-size", f"`{str(value)[:80]}` is not a size.", f"Write {example}.")
    count = as_number(size[1], example) * (2**30 if size[2] in "gG" else 2**20)
    if not _LEAST_MEMORY <= count < 2**50:
        raise Invalid("out-of-range", "The limit must be at least 64 MB.", f"Write {example}.")
    return int(count)


ImageKey = Annotated[Image | None, BeforeValidator(as_image)]
Services = dict[Id, Service]
Memory = Annotated[int | None, BeforeValidator(as_bytes)]
