"""Containers and Kubernetes."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.tables import Program

_VALUES = """
    -H --host --context -e --env --env-file -w --workdir -u --user --name --network --entrypoint --platform --mount
    --format --filter --tail --since --profile --project-name --project-directory --label --add-host --gpus --restart
"""
_RUN_VALUES = "-v --volume -p --publish -m --memory --cpus -l -h"
_PRUNES = "deletes volumes or everything unused"

PROGRAMS: dict[str, Program] = {
    "docker podman nerdctl": {
        "help": True,
        "remote": True,
        "values": _VALUES,
        "values_after": {"run container": _RUN_VALUES, "compose": "-f --file -p"},
        "runs": "exec|run *, compose|container exec|run *",
        "safe": """
            ps|images|logs|inspect|version|info|stats|top|port|diff|history|search|events,
            container|image|volume|network|context|buildx ls|list|inspect|logs|history|show, system df|info,
            compose ps|logs|config|ls|images|top|version
        """,
        "mutating": "-o|--output",
        "destructive": {
            _PRUNES: """
                system|volume|container prune, image prune -a|--all, volume rm|remove,
                compose down|rm -v|--volumes, rm -v|--volumes
            """,
            "removes what runs in the swarm": "stack|service|secret rm, swarm leave",
        },
    },
    "docker-compose podman-compose": {
        "help": True,
        "remote": True,
        "values": _VALUES + " -f --file -p",
        "values_after": {"run": _RUN_VALUES},
        "runs": "exec|run *",
        "safe": "ps|logs|config|ls|images|top|version !-o|--output",
        "destructive": {_PRUNES: "down|rm -v|--volumes"},
    },
    "kubectl oc k": {
        "help": True,
        "remote": True,
        "values": """
            -n --namespace --context --cluster --kubeconfig -l --selector -o --output -c --container --replicas --as
            --server --token --user --image --request-timeout
        """,
        "runs": "exec|run|debug *",
        "safe": """
            get|describe|logs|top|explain|version|api-resources|api-versions|cluster-info|events|diff|wait,
            config view|current-context|get-*, auth can-i|whoami, rollout status|history
        """,
        "mutating": "--kubeconfig|--output-directory",
        "rehearsal": "--dry-run=|client|server",
        "destructive": {
            "deletes resources from the cluster": "delete, apply --prune, replace --force",
            "takes workloads out of service": "drain, scale --replicas=0",
        },
    },
    "helm": {
        "help": True,
        "values": "-n --namespace --kube-context -f --values --set",
        "safe": "list|ls|status|get|history|show|search|template|lint|version|env, repo list",
        "mutating": "--post-renderer|--output-dir|--dependency-update",
        "rehearsal": "--dry-run=|client|server|true",
        "destructive": {"removes a release": "uninstall|delete|del|un"},
    },
    "kind minikube k3d eksctl kops flux argocd": {
        "help": True,
        "safe": "get|status|version|list, * list|get",
        "destructive": {"deletes a cluster or what runs in it": "delete|uninstall, * delete"},
    },
}
