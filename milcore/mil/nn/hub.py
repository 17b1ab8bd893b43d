"""Files from Hugging Face, with a remedy for each way in which a download fails."""

import errno
from pathlib import Path

import huggingface_hub
import truststore
from huggingface_hub import errors

from milcore.errors import MilcoreError
from milcore.mil.encoders import cached_copies, revision_of


class NotInRepository(MilcoreError):
    """The repository was reached, and has no such file."""


def fetch(repository: str, file: str, *, offline_hint: str) -> Path:
    """Return the file at the repository's pinned revision, if it has one, downloading it only once."""
    revision = revision_of(repository)
    try:
        known = huggingface_hub.try_to_load_from_cache(repository, file, revision=revision)
        if isinstance(known, str):
            return Path(known)
        if known is not None:  # the cache remembers that there is none
            raise NotInRepository(f"The repository '{repository}' has no {file}.")
        huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
        # A hospital's proxy signs with a certificate that only the system knows.
        truststore.inject_into_ssl()
        return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision))
    except MilcoreError:
        raise
    except Exception as error:  # The hub client's errors share no base class.
        if earlier := cached_copies(repository, file):  # Offline, a copy of another revision serves.
            return earlier[0]
        raise _explained(error, repository, file, offline_hint) from error


def _explained(error: Exception, repository: str, file: str, offline_hint: str) -> MilcoreError:
    page = f"https://huggingface.co/{repository}"
    match error:
        case errors.GatedRepoError():
            return MilcoreError(
                f"The repository '{repository}' is gated: its authors decide who may use it. Ask for access "
                f"at {page}. Once it is granted, make a token at https://huggingface.co/settings/tokens, "
                "set the environment variable HF_TOKEN to it, and start milcore again."
            )
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return MilcoreError(
                f"There is no folder or public repository '{repository}'. Check the spelling against {page}. "
                "For a private one, set the environment variable HF_TOKEN to a token that may read it."
            )
        case errors.EntryNotFoundError() if not isinstance(error, errors.LocalEntryNotFoundError):
            return NotInRepository(f"The repository '{repository}' has no {file}.")
    cause = error.__cause__ or error
    status = getattr(getattr(cause, "response", None), "status_code", None)
    if isinstance(cause, OSError) and cause.errno == errno.ENOSPC:
        problem = "the disk is full. Free some space, or set HF_HOME to a folder on another disk"
    elif "CERTIFICATE_VERIFY_FAILED" in str(cause):
        problem = (
            "the server's certificate is not trusted here. Behind a hospital's proxy, ask for its "
            "certificate and set SSL_CERT_FILE to that file"
        )
    elif status:
        problem = f"the server or a proxy answered with error {status}"
    else:
        problem = "huggingface.co cannot be reached. Behind a proxy, set HTTPS_PROXY"
    return MilcoreError(f"{file} of '{repository}' could not be downloaded: {problem}. {offline_hint}")
