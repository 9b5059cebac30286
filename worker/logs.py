"""One JSON object a line on stderr, from our code and from libraries alike."""

import logging
import traceback

import structlog


def configure_logging() -> None:
    common: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
    ]
    structlog.configure(
        processors=[*common, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=common,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("app", "worker", "model"):
        logging.getLogger(package).setLevel(logging.INFO)
    # pydicom quotes the values it dislikes, in its log and in warnings; a name may be one.
    logging.getLogger("pydicom").disabled = True
    logging.getLogger("py.warnings").disabled = True
    logging.captureWarnings(True)


def without_message(error: BaseException) -> str:
    """Where an error arose and its type. A reader's message may quote a patient's name."""
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
