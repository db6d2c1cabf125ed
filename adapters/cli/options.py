"""The options and arguments that several commands share."""

from typing import Annotated

import typer

from ..store.application import DEFAULT_DATABASE

Database = Annotated[
    str,
    typer.Option(
        "--db",
        envvar="TUTORLOG_DB",
        metavar="PATH|URL",
        help="A SQLite path or a postgresql:// URL.",
    ),
]
DB = DEFAULT_DATABASE
Agent = Annotated[
    str | None,
    typer.Option(envvar="TUTORLOG_AGENT", metavar="MODULE:NAME", help="Your agent, as tutor."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Learner = Annotated[str | None, typer.Option(metavar="ID", help="Only this learner's.")]
Tenant = Annotated[str | None, typer.Option(metavar="ID", help="Within this tenant.")]
LearnersTenant = Annotated[str | None, typer.Option(metavar="ID", help="The learner's tenant.")]
ChatId = Annotated[str, typer.Argument(metavar="CHAT", help="The chat's id.")]
