"""Model files: versioned JSON with a checksum. docs/model-files.md describes the format."""

import dataclasses
import hashlib
import json
import math
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..core.network import Network
from ..core.problem import Settings
from ..core.status import Status
from ..search.certificate import Certificate
from .columns import Column
from .model import Model, ModelSet, as_model
from .scaling import Scaling

FORMAT = "convexrelu model"
VERSION = 2
_AS_STORED = ("tol", "certified", "fingerprint", "target", "classes", "truncation", "sample_weight")


def save(fitted: Any, path: str | os.PathLike[str]) -> None:
    """Write a `Fit`, a `Model`, a `ModelSet` or a fitted estimator to `path`: wholly, or not at all."""
    parts = [{"n_features": each.network.n_features, **_plain(each)} for each in as_model(fitted).models]
    document = {"format": FORMAT, "version": VERSION, **({"models": parts} if parts[1:] else parts[0])}
    document["checksum"] = checksum(document)
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def load(path: str | os.PathLike[str]) -> Model | ModelSet:
    """Read a model file. That checks its form and its checksum; `verify` checks its claims."""
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is cut off, or is not a model file: it is not JSON ({error})") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a convexrelu model file")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} has the newer format version {version}, and this convexrelu reads version {VERSION}; "
            "upgrade convexrelu"
        )
    if document.get("checksum") != checksum(document):
        raise ValueError(f"{path} fails its checksum: it was edited or damaged after it was saved")
    try:
        if version not in (1, VERSION):
            raise ValueError(f"there is no format version {version!r}")
        return ModelSet(tuple(map(parse, document["models"]))) if "models" in document else parse(document)
    except KeyError as error:
        raise ValueError(f"{path} is not a valid model file: it has no {error}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{path} is not a valid model file: {error}") from error


def checksum(document: dict[str, Any]) -> str:
    """The SHA-256 of every value but the checksum, whatever the file's spacing and order of keys."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that replaces the one at `path` wholly or not at all, keeping its permissions and links."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write to {path}: it is not a regular file")
    draft = target.with_name(f".convexrelu-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error  # name the user's file
    finally:
        if draft.exists():
            draft.unlink()


def _plain(value: Any) -> Any:
    """`value` in JSON's types. Python prints the shortest digits that read back to the same bits."""
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no infinity
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def parse(document: dict[str, Any]) -> Model:
    """One model. The keys that version 1 lacks have defaults that keep its meaning."""
    network, certificate = dict(document["network"]), dict(document["certificate"])
    if not len(network["hidden"]):  # JSON keeps no shape for an empty array
        network["hidden"] = np.empty((0, document["n_features"]))
        network["output"] = np.reshape(network["output"], (0, np.size(network["intercept"])))
    certificate.update({key: float(certificate[key]) for key in ("polar_bound", "coarseness")})
    scaling, columns = document["scaling"], document["columns"]
    model = Model(
        network=Network(**network),
        settings=Settings(**document["settings"]),
        objective=float(document["objective"]),
        lower_bound=float(document["lower_bound"]),
        gap=float(document["gap"]),
        status=Status(document["status"]),
        certificate=Certificate(**certificate),
        scaling=None if scaling is None else Scaling(**scaling),
        columns=None if columns is None else tuple(Column(**column) for column in columns),
        ranges=document.get("ranges"),
        **{key: document[key] for key in _AS_STORED},
    )
    if model.network.n_features != document["n_features"]:
        raise ValueError("n_features does not match the network")
    return model
