def test_the_demo_is_stopped_by_its_cost_limit_through_a_real_run(connect, provider):
    done = connect("demo")

    assert done.returncode == 0, done.stderr
    assert "max_cost_usd limit of $0.50 was reached" in done.stderr
    [run] = connect.json("runs", "--json")
    assert (run["agent"], run["status"], run["errorCode"], run["exitCode"]) == ("demo", "canceled", "max_cost_usd", 124)
    assert 0.5 < run["costUsd"] < 0.7
    assert provider.requests == []


def test_the_demo_leaves_no_made_up_spending_in_the_usual_home(connect):
    assert connect("demo", env={"CONNECT_HOME": None}).returncode == 0
    assert connect("runs", "--json", env={"CONNECT_HOME": None}).stdout.strip() == "[]"
