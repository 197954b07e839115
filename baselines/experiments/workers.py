"""Where calls run: in this process, in joblib's workers, or on a Ray cluster."""

import atexit
import os
import pickle
import sys
import tempfile
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias
from unittest.mock import patch

import cloudpickle
import joblib

from mce_envs.checks import check_int, require

Call: TypeAlias = Callable[[], Any]
Executor: TypeAlias = Callable[[Sequence[Call]], Generator[Any, None, None]]
"""Makes calls, and yields what each returns as soon as it has, in any order."""

_INSTALLED = {"site-packages", "dist-packages"}
_WORKER_DIED = (
    "a worker process died, perhaps for lack of memory. Finished runs are saved; "
    "the same command resumes, and fewer --jobs need less memory"
)


def count_jobs(jobs: int) -> int:
    """Return the number of processes to use, where -1 means one per core."""
    return int(joblib.cpu_count()) if jobs == -1 else check_int("jobs", jobs, 1, 4096)


@contextmanager
def with_joblib(jobs: int, address: str | None = None) -> Iterator[Executor]:
    """Run calls in `jobs` new processes of this machine; with one job, in this process."""
    if address is not None:
        raise ValueError("an address names a Ray cluster, so it needs the backend 'ray'")
    # joblib reuses workers, with the modules that they once imported, unless this differs.
    identity = os.getpid(), uuid.uuid4()

    def execute(calls: Sequence[Call]) -> Generator[Any, None, None]:
        parallel = joblib.Parallel(
            jobs,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
            initializer=_exit_with,
            initargs=identity,
        )
        sent = (partial(_call_in_worker, None, call) for call in _pickled(calls))
        results = parallel(joblib.delayed(call)() for call in (calls if jobs == 1 else sent))
        try:
            for result in results:  # noqa: UP028 (`yield from` would close it, with a warning)
                yield result
        except BrokenExecutor as error:
            raise ChildProcessError(_WORKER_DIED) from error
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of calls left undone.
                results.close()

    yield execute


def _exit_with(parent: int, _: uuid.UUID) -> None:
    """End this worker when its parent is killed: joblib would let it play on for nobody."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # Elsewhere a process keeps the id of its dead parent.
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def with_ray(jobs: int, address: str | None = None) -> Iterator[Executor]:
    """Run calls on Ray: the cluster in use, the one at `address`, or a new one of `jobs` cores."""
    ray = require("ray", "ray")
    address = address or os.environ.get("RAY_ADDRESS", "local")
    if ray.is_initialized():
        # Ray reuses workers too, unless their environment differs.
        fresh = {"env_vars": {"MCE_ENVS_WORKERS": uuid.uuid4().hex}}
        yield partial(_execute_on_ray, ray, None, runtime_env=fresh)
    elif address != "local":
        with ray.init(address, logging_level="error"):
            yield partial(_execute_on_ray, ray, None)
    else:
        with _local_cluster(ray, jobs):
            yield partial(_execute_on_ray, ray, (str(Path.home()), sys.path))


BACKENDS = {"joblib": with_joblib, "ray": with_ray}


@contextmanager
def _local_cluster(ray: ModuleType, cores: int) -> Iterator[None]:
    """Start a Ray that listens on loopback only and contacts no other host."""
    with (
        # Despite its name, this switch keeps Ray on loopback on Linux too. Ray's processes read
        # the variable; this one read it when it imported Ray.
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        with patch.dict(os.environ, HOME=_home_for_ray().name, USERPROFILE=_home_for_ray().name):
            cluster = ray.init(
                "local",
                num_cpus=cores,
                resources={"TPU": 0},  # Ray would describe a TPU by asking a metadata server.
                include_dashboard=False,
                logging_level="error",
            )
        with cluster:
            yield


@cache  # Ray keeps its token there, and a process goes on using the first one.
def _home_for_ray() -> tempfile.TemporaryDirectory[str]:
    home = tempfile.TemporaryDirectory()
    atexit.register(home.cleanup)
    # Without this file Ray asks cloud metadata servers where it runs, even with statistics off.
    Path(home.name, "ray_bootstrap_config.yaml").write_text("{}")
    return home


def _execute_on_ray(
    ray: ModuleType,
    surroundings: tuple[str, list[str]] | None,
    calls: Sequence[Call],
    **options: object,
) -> Generator[Any, None, None]:
    remote = ray.remote(_call_in_worker).options(**options)
    pending = [remote.remote(surroundings, call) for call in _pickled(calls)]
    try:
        while pending:
            (done,), pending = ray.wait(pending)
            yield ray.get(done)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise ChildProcessError(_WORKER_DIED) from error
    finally:
        for task in pending:
            ray.cancel(task, force=True)


def _call_in_worker(surroundings: tuple[str, list[str]] | None, call: bytes) -> Any:
    """Make a call. A worker of a local cluster first takes its starter's home and module path."""
    if surroundings:
        home, sys.path[:] = surroundings
        os.environ.update(HOME=home, USERPROFILE=home)
    return pickle.loads(call)()


def _pickled(calls: Sequence[Call]) -> Iterator[bytes]:
    """Yield the pickle of each call, with the classes and functions of the user's modules in it.

    A worker that imported them would miss an edit such as `my_learners.RATE = 1`.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [one for name, one in list(sys.modules.items()) if _is_the_users(name, one)]
    modules = [one for one in modules if one.__name__ not in registered]
    for call in calls:
        # Where a module holds what cannot be pickled, such as a lock, workers must import it.
        yield _by_value(call, modules) or cloudpickle.dumps(call)


def _by_value(one: object, modules: list[ModuleType]) -> bytes | None:
    with ExitStack() as undo, suppress(Exception):
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            undo.callback(cloudpickle.unregister_pickle_by_value, module)
        return bytes(cloudpickle.dumps(one))
    return None


def _is_the_users(name: str, module: object) -> bool:
    """Say whether this is an uninstalled file, or an uninstalled package in the working folder."""
    if "." in name or name == "mce_envs" or name in sys.stdlib_module_names:
        return False
    attributes = vars(module) if type(module) is ModuleType else {}
    file = Path(attributes.get("__file__") or "")
    if attributes.get("__name__") != name or file.suffix != ".py" or _INSTALLED & set(file.parts):
        return False
    return file.name != "__init__.py" or file.is_relative_to(Path.cwd())
