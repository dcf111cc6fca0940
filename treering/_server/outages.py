"""The driver's errors, as callers and operators are told of them."""

import psycopg

from treering.errors import ConfigurationError, ServiceUnavailable, TreeringError

# What may be tried again, maybe when another server has taken over.
OUTAGES = (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction)


def unavailable(error: psycopg.Error) -> ServiceUnavailable:
    cause = " ".join(str(error).split())
    problem = "is read-only" if "read-only" in cause else "cannot be reached"
    return ServiceUnavailable(f"The database {problem}: {cause}")


def as_outage(error: BaseException) -> ServiceUnavailable | None:
    """For a caller, who may try again."""
    if isinstance(error, psycopg.errors.UndefinedTable | psycopg.errors.InvalidSchemaName):
        cause = error.diag.message_primary
        return ServiceUnavailable(f"The database lacks a table, as during a restore: {cause}")
    return unavailable(error) if isinstance(error, OUTAGES) else None


def as_start_failure(error: psycopg.Error) -> TreeringError:
    if isinstance(error, OUTAGES):
        return unavailable(error)
    cause = error.diag.message_primary or " ".join(str(error).split())
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        cause += ". The role must be allowed to create schemas in it, and own those of Treering"
    return ConfigurationError(f"The database cannot be set up: {cause}.")
