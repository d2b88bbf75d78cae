"""Marks the longest variations of tests that CI has in another form. `pytest -m thorough` runs them."""

import pytest

_THOROUGH = (
    "test_a_task_comes_by_the_first_way[jest-with-modules-and-argv]",
    "test_a_task_comes_by_the_first_way[vitest-in-a-pnpm-workspace]",
    "test_a_task_comes_by_the_first_way[django]",
    "test_waves_go_on_until_the_verdict_is_clear_and_limit_the_network",
    "test_each_wheel_works_alone",
    "test_killed_at_each_stage_and_rerun_no_row_is_lost_or_doubled",
    "test_killed_at_random_and_resumed_it_has_each_row_once_and_leaves_nothing[False]",
    "test_a_correction_finds_the_home_as_the_first_call_left_it[container]",
    "test_show_adds_a_path_for_reading[container]",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in _THOROUGH:
            item.add_marker("thorough")
            item.add_marker("slow")
