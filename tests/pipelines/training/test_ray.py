"""A real cluster of two nodes on loopback."""

import pandas as pd
import pytest

import milcore
from milcore.pipelines.training.again import Again
from milcore.pipelines.training.pipeline import train_again
from milcore.progress import ignore_progress
from milcore.study.revisions import Changes
from tests.tiny import write_cohort

NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}


@pytest.fixture
def cluster(monkeypatch, request):
    for name, value in getattr(request, "param", {}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # With this off, Ray keeps to loopback and never looks for the machine's outward address.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    # A node counts as lost after five failed checks, which are otherwise three seconds apart.
    monkeypatch.setenv("RAY_health_check_period_ms", "200")
    pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    # Ray's API server asks cloud metadata addresses where it runs, even with usage statistics off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *arguments, **options: None)
    cluster = Cluster(initialize_head=True, head_node_args=NODE | {"include_dashboard": False})
    try:
        yield cluster
    finally:
        cluster.shutdown()


def test_the_result_is_the_local_one_after_losing_a_node_and_with_a_finder(
    cluster, tiny_settings, outlined_study, tmp_path
):
    cluster.add_node(**NODE)
    table = write_cohort(tmp_path, patients=12)
    settings = tiny_settings | {"methods": "instance-mean,gated", "validation": "kfold", "epochs": 2}
    killed = []

    def kill_the_worker_after_the_first_fit(progress):
        if progress.stage == "Fitting models" and progress.done and not killed:
            killed.append(progress)
            cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)

    options = {"recipe": "ovarian-ultrasound", "settings": settings}
    spread = milcore.train(
        table,
        tmp_path / "ray",
        ray=cluster.address,
        on_progress=kill_the_worker_after_the_first_fit,
        **options,
    )
    local = milcore.train(table, tmp_path / "local", **options)

    assert killed[0].done < killed[0].total
    # A worker uses one thread, so its sums may be taken in another order.
    pd.testing.assert_frame_equal(spread.predictions, local.predictions, atol=1e-4)

    # The node that is left reads each split's lesion features from the workspace.
    again = train_again(
        Again(outlined_study, Changes()), tmp_path / "again", ignore_progress, cluster.address
    )
    assert again.manifest.finds_lesions
    pd.testing.assert_frame_equal(again.predictions, outlined_study.predictions, atol=1e-4)


@pytest.mark.parametrize("cluster", [{"RAY_memory_usage_threshold": "0.001"}], indirect=True)
def test_a_fit_that_runs_out_of_memory_ends_the_run(cluster, tiny_cohort, tiny_settings, tmp_path):
    """At this threshold Ray's monitor kills every task."""
    settings = tiny_settings | {"methods": "mil-mean", "validation": "kfold"}
    with pytest.raises(milcore.MilcoreError, match=r"ran out of memory.*run the same command to resume"):
        milcore.train(tiny_cohort, tmp_path / "ray", settings=settings, ray=cluster.address)
