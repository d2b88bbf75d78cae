"""`homeostat bench`."""

import typer

from homeostat_cli.commands import bench_report, bench_run, bench_tasks

app = typer.Typer(help="Compare Claude Code with a plugin off and on.", no_args_is_help=True)
app.command()(bench_tasks.init)
app.command()(bench_tasks.check)
app.command()(bench_run.run)
app.command(cls=bench_report.ReportCommand)(bench_report.report)
