"""A stand-in for `harbor run` that drives Podman directly, so that a trial takes a second or two.

It runs our own agent class as Harbor does. With KILL_AFTER=N it is killed once N trials have their result.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tomllib
import types
import uuid
from pathlib import Path


async def podman(*arguments):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec("podman", *map(str, arguments), stdout=pipe, stderr=pipe)
    out, err = await process.communicate()
    return types.SimpleNamespace(return_code=process.returncode, stdout=out.decode(), stderr=err.decode())


async def checked(*arguments):
    if (done := await podman(*arguments)).return_code:
        raise RuntimeError(done.stderr)


class Container:
    def __init__(self):
        self.name = f"small-harbor-{uuid.uuid4().hex[:12]}"

    async def exec(self, command, env=None):
        variables = [f"--env={name}={value}" for name, value in (env or {}).items()]
        return await podman("exec", *variables, self.name, "bash", "-c", command)

    async def upload_file(self, source, target):
        await checked("cp", source, f"{self.name}:{target}")

    async def download_file(self, source, target):
        await checked("cp", f"{self.name}:{source}", target)


async def trial(agent, task, folder, running):
    config, container, exception = {"task": task, "agent": {}}, Container(), None
    settings = tomllib.loads(Path(task["path"], "task.toml").read_text())
    with Path(os.environ["SMALL_HARBOR_LOG"]).open("a") as log:
        print(json.dumps({"job": os.getpid(), **settings}), file=log)
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    agent.logs_dir = folder / "agent"
    running.add(container.name)
    try:
        flags = ("--detach", "--pull=never", "--network=none", "--name", container.name)
        await checked("run", *flags, settings["environment"]["docker_image"], "sleep", "600")
        await agent.setup(container)
        await agent.run("", container, None)
    except RuntimeError as error:
        exception = {"exception_type": "RuntimeError", "exception_message": str(error)}
    finally:
        await podman("rm", "--force", "--time=0", container.name)
    result = {"id": container.name, "task_name": "", "agent_info": {"name": ""}, "config": config}
    (folder / "result.json").write_text(json.dumps({**result, "exception_info": exception}))
    if len(list(folder.parent.glob("*/result.json"))) == int(os.environ.get("KILL_AFTER", 0)):
        die(running)


def die(containers):
    subprocess.run(["podman", "rm", "--force", "--ignore", "--time=0", *containers], capture_output=True)
    os.kill(os.getpid(), signal.SIGKILL)


async def main():
    for name in ("harbor", "harbor.agents", "harbor.agents.base"):
        sys.modules[name] = types.SimpleNamespace(BaseAgent=object)
    from homeostat_orders import OrderAgent

    job, running = json.loads(Path("job.json").read_text()), set()
    trials = Path(job["jobs_dir"], job["job_name"])
    work = [trial(OrderAgent(), task, trials / str(number), running) for number, task in enumerate(job["tasks"])]
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, die, running)
    await asyncio.gather(*work)


if __name__ == "__main__":
    if "--version" in sys.argv:
        print("0.26.0")
    else:
        asyncio.run(main())
