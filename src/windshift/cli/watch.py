"""`windshift watch`"""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event
from typing import Annotated, Any

import typer
from typer import Argument, Option

from windshift.addresses import expanded, shown
from windshift.cli import options
from windshift.cli.inputs import Input, settled
from windshift.cli.paths import check_paths
from windshift.cli.terminal import progress_bar, say
from windshift.errors import InputError, require


def _column(meaning: str) -> typer.models.OptionInfo:
    return Option(metavar="COL", help=meaning)


def watch(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...",
            help="Files in order, folders, s3://..., - for stdin, kafka://host:port/topic, "
            "postgresql://... or sqlite:///...",
        ),
    ],
    label: Annotated[
        str | None, _column("The true class or amount. Without it, inputs only.")
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="auto, dmddm-s, or a detector: ddm, hddm-w, nn-dvi, ...")
    ] = "auto",
    learner: options.Learner = None,
    param: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A method's parameter. Repeatable.")
    ] = None,
    false_alarm_every: Annotated[
        float | None,
        Option(metavar="ROWS", help="All kinds of event together, per key. [default: 500000]"),
    ] = None,
    prediction: Annotated[str | None, _column("A deployed model's class or amount.")] = None,
    task: Annotated[
        str | None,
        Option(metavar="NAME", help="classification or regression. [default: inferred]"),
    ] = None,
    score: Annotated[
        str | None, _column("A deployed model's probability, or 'p_*' for each class's.")
    ] = None,
    positive: Annotated[
        str | None,
        Option(metavar="LABEL", help="The class that scores, precision and recall are of."),
    ] = None,
    threshold: Annotated[float, Option(help="The score from which it is predicted.")] = 0.5,
    model_version: Annotated[str | None, _column("Judge each version against the last.")] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Such as recall or roc-auc. Repeatable; the first leads."),
    ] = None,
    requirement: Annotated[
        list[str] | None,
        Option("--require", metavar="BOUND", help="Such as 'recall>=0.8'. Repeatable."),
    ] = None,
    window: Annotated[
        str | None,
        Option(metavar="ROWS|SPAN", help="Of the metrics: 5000, or 1d. [default: 1000]"),
    ] = None,
    id: Annotated[str | None, _column("Identifies a row.")] = None,
    time: Annotated[str | None, _column("When a row, or a late label, arrived.")] = None,
    key: Annotated[
        list[str] | None, _column("Keep one independent monitor for each value. Repeatable.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Rows from when the model was good. Repeatable."),
    ] = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    embedding: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Columns such as 'e_*' that are one vector. Repeatable."),
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Late labels, joined by --id, replayed by --time. Repeatable."),
    ] = None,
    assume_label: Annotated[
        str | None, Option(metavar="LABEL", help="The label of a row with none by --assume-after.")
    ] = None,
    assume_after: Annotated[
        str | None, Option(metavar="SPAN", help="Such as 30d or 12h; rows if there is no --time.")
    ] = None,
    max_pending: Annotated[
        int, Option(metavar="ROWS", help="How many rows of its key a row may wait for its label.")
    ] = 1_000_000,
    max_memory: Annotated[
        str | None,
        Option(metavar="SIZE", help="For the keys' states, and for sorting. [default: 4GB]"),
    ] = None,
    keep_labels: options.KeepLabels = 1.0,
    label_budget: Annotated[
        float | None,
        Option(metavar="FRACTION", help="Replay with the monitor choosing its labels."),
    ] = None,
    challenger: Annotated[
        bool, Option("--challenger", help="Say for each key whether retraining would help.")
    ] = False,
    events: Annotated[str | None, Option(metavar="FILE|-", help="Events as JSON Lines.")] = None,
    predictions: Annotated[
        str | None, Option(metavar="FILE", help="Each row's prediction, as .csv or .parquet.")
    ] = None,
    metrics: Annotated[
        Path | None,
        Option(metavar="FILE", help="Metrics by window, as .csv, .parquet or .jsonl."),
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="One offline page.")] = None,
    bad_rows: options.BadRows = None,
    state: Annotated[
        Path | None, Option(help="Save here as it goes, and resume from here.")
    ] = None,
    seed: options.Seed = 0,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help="Exit with status 3 after any event but a recovery.")
    ] = False,
    notify: Annotated[
        list[str] | None,
        Option(metavar="URL", help="Send incidents to this Apprise address. Repeatable."),
    ] = None,
    query: Annotated[str | None, Option(metavar="SQL", help="Selects a database's rows.")] = None,
    labels_query: Annotated[str | None, Option(metavar="SQL", help="Selects late labels.")] = None,
    reference_query: Annotated[
        str | None, Option(metavar="SQL", help="Selects the reference.")
    ] = None,
    lag: Annotated[
        str | None,
        Option(metavar="SPAN", help="How late a database's row may be committed. [default: 1h]"),
    ] = None,
    kafka_config: Annotated[
        Path | None, Option(metavar="FILE", help="librdkafka properties, such as SASL and TLS.")
    ] = None,
    schema_registry: Annotated[
        str | None, Option(metavar="URL", help="For a topic of Avro or JSON Schema messages.")
    ] = None,
    catch_up: Annotated[bool, Option("--catch-up", help="Stop at the end of the topic.")] = False,
    metrics_port: Annotated[
        int | None, Option(min=1, max=65535, metavar="PORT", help="Serve Prometheus metrics.")
    ] = None,
    metrics_host: Annotated[str, Option(metavar="HOST", help="Where to serve them.")] = "127.0.0.1",
    format: options.Format = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    no_header: options.NoHeader = False,
    names: options.ColumnNames = None,
    date_order: options.DateOrder = None,
    missing: options.Missing = None,
) -> None:
    """Watch a stream of rows for drift."""
    from windshift.cli.endpoints import Endpoints
    from windshift.cli.summary import RunPrinter
    from windshift.job.metric_file import MetricFile
    from windshift.job.outputs import CsvFile
    from windshift.job.roles import ColumnRoles
    from windshift.job.watch import Job
    from windshift.monitor.monitor import Monitor
    from windshift.monitor.settings import FALSE_ALARM_EVERY, MAX_PENDING
    from windshift.streams.source import MAX_MEMORY, ReadOptions

    (sources, query), (labels, labels_query), (reference, reference_query) = settled(
        Input.given(sources, query),
        Input.given(labels, labels_query),
        Input.given(reference, reference_query),
    )
    events = events and expanded(events)
    require(state or not lag, "--lag needs --state")
    inputs = [*sources, *labels, *reference]
    check_paths(
        [*inputs, names, kafka_config], [events, predictions, metrics, report, bad_rows, state]
    )
    require(inputs.count("-") < 2, "standard input can be only one of the sources")
    require(
        false_alarm_every is None or method == "auto",
        f"--false-alarm-every applies only to the method auto, and {method} would ignore it",
    )
    needs_label = (
        learner or keep_labels != 1 or label_budget is not None or assume_label or challenger
    )
    require(label or not needs_label, "options about learners and labels need --label")
    require(not challenger or prediction or score, "--challenger needs --prediction or --score")
    require(label or not requirement, "--require needs --label: only labels can show a breach")
    waits = labels or assume_label
    require(waits or max_pending == MAX_PENDING, "--max-pending needs --labels or --assume-label")
    require(metrics_port or metrics_host == "127.0.0.1", "--metrics-host needs --metrics-port")
    monitor = Monitor(
        method,
        learner if label or prediction or score or method != "auto" else "none",
        params=_parameters(param or []),
        false_alarm_every=FALSE_ALARM_EVERY if false_alarm_every is None else false_alarm_every,
        label_budget=label_budget,
        keep_labels=keep_labels,
        seed=seed,
        positive=positive,
        threshold=threshold,
        assume_label=assume_label,
        assume_after=assume_after,
        max_pending=max_pending,
        challenger=challenger,
        embedding=embedding or (),
        metric=metric,
        require=requirement,
        window=window,
        task=task,
        max_memory=max_memory or MAX_MEMORY,
    )
    require(label or not monitor.needs_labels, f"the method {method} needs --label")
    shared: dict[str, Any] = {"encoding": encoding, "date_order": date_order, "missing": missing}
    shared |= {"set_aside": bad_rows is not None, "max_memory": monitor.settings.max_memory}
    reading = ReadOptions(
        format=format,
        delimiter=delimiter,
        decimal=decimal,
        header=not no_header,
        names=names,
        **shared,
    )
    registry = schema_registry and expanded(schema_registry)
    endpoints = Endpoints([*sources, *labels, events], kafka_config, catch_up, lag, registry)
    job = Job(
        monitor,
        ColumnRoles(
            label,
            prediction,
            score,
            id,
            time,
            [*dict.fromkeys(key or [])],
            ignore or [],
            categorical or [],
            model_version,
            regression=task == "regression",
        ),
        source=endpoints.source(sources, reading, query),
        labels=endpoints.source(labels, ReadOptions(**shared), labels_query) if labels else None,
        reference=endpoints.reference(reference, reading, reference_query) if reference else None,
        events=endpoints.events(events) if events else None,
        predictions=endpoints.predictions(predictions, in_parts=bool(state))
        if predictions
        else None,
        bad_rows=CsvFile(bad_rows) if bad_rows else None,
        state=state,
        guesses_missing=not missing,
    )
    alerts = None
    if notify:
        from windshift.engines.alerts import Alerts

        subject = state.stem if state else Path(shown(sources[0])).name
        alerts = Alerts([*map(expanded, notify)], subject, job.source.live and not catch_up)
        job.observers.append(alerts)
        job.finishers.append(alerts.finish)
    if metrics_port:
        from windshift.engines.metrics import Metrics

        job.observers.append(Metrics(metrics_host, metrics_port))
    metric_file = MetricFile(metrics) if metrics else None
    job.observers += [metric_file] if metric_file else []
    with ExitStack() as stack:
        signals = stack.enter_context(_stopping(job.stop))
        printer = RunPrinter(stack.enter_context(progress_bar()))
        job.observers.append(printer)
        job.run()
    if metric_file:
        metric_file.write(job)
    read = {"rows": sources, "labels": labels, "reference": reference}
    named = {role: [*map(shown, addresses)] for role, addresses in read.items() if addresses}
    printer.conclude(job, report, alerts.summary if alerts else None, named)
    if signals:
        say("Stopped early. The same command goes on from here." if state else "Stopped early.")
        raise typer.Exit(128 + signals[0])
    require(not job.skipped.failure, job.skipped.failure or "")
    if alerts and alerts.failure:
        raise InputError(alerts.failure + "; the next run tries again" * bool(state))
    job.reported()
    if fail_on_drift and job.drifted:
        raise typer.Exit(3)


def _parameters(pairs: list[str]) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = map(str.strip, pair.partition("="))
        require(equals, f"--param takes NAME=VALUE, not {pair!r}")
        require(parameters.setdefault(name, value) == value, f"--param gives {name} two values")
    return parameters


@contextmanager
def _stopping(stop: Event) -> Iterator[list[int]]:
    """The first Ctrl-C or SIGTERM ends the job cleanly; a second one ends it at once."""
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
