"""Writing a page: one self-contained HTML file in which users' text stays text."""

from pathlib import Path
from typing import Any

from underspeech.files import replacing


def write_page(path: Path, package: str, template: str, digest: str = "", **values: Any) -> None:
    """`template` is in the `templates` folder of `package`. `digest` lets `page_digest` tell what the page shows."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("underspeech")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with replacing(path) as partial:
        partial.write_text(environment.get_template(template).render(digest=digest, **values), encoding="utf-8")


def page_digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return file.read(200).partition(b'data-digest="')[2].partition(b'"')[0].decode()
