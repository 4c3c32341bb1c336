"""Typer's command classes, extended with sections in `--help` and the list of models."""

from typing import Any

from typer.core import TyperArgument, TyperCommand

from fusiongaf.cli.printing import note
from fusiongaf.estimators.registry import MODELS, ModelEntry


class SectionedCommand(TyperCommand):
    """Its plain `--help` lists each flag under the section that `rich_help_panel` names."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                title = "Arguments"
            else:
                title = getattr(parameter, "rich_help_panel", None) or "Options"
            record = parameter.get_help_record(ctx)
            if record is not None:
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records, col_max=24)


class ModelCommand(SectionedCommand):
    """Its `--help` ends with the list of models."""

    def models(self) -> list[ModelEntry]:
        return MODELS

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Models"):
            formatter.write_dl([(entry.name, entry.help) for entry in self.models()])


class TrainCommand(ModelCommand):
    """A command that can be interrupted and resumed."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            note("interrupted. The same command resumes.")
            raise


class SearchCommand(TrainCommand):
    def models(self) -> list[ModelEntry]:
        return [entry for entry in MODELS if entry.has_size]
