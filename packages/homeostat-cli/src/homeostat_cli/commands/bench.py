"""`homeostat bench`."""

import typer

from homeostat_cli.commands import bench_export, bench_regrade, bench_report, bench_run, bench_tasks

app = typer.Typer(help="Compare set-ups of a coding agent on your own repository.", no_args_is_help=True)
app.command()(bench_tasks.init)
app.command()(bench_tasks.check)
app.command()(bench_run.run)
app.command()(bench_export.export)
app.command()(bench_regrade.regrade)
app.command(cls=bench_report.ReportCommand)(bench_report.report)
