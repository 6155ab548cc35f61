"""Cloud providers and infrastructure as code."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.tables import Program

_DELETES = "deletes cloud resources"
_DESTROYS = "destroys infrastructure"

PROGRAMS: dict[str, Program] = {
    "terraform tofu terragrunt": {
        "help": True,
        "single_dash": True,
        "values": "-var -var-file -target -out",
        "safe": "version|validate|show|output|graph|plan, state list|show|pull, workspace list|show, fmt -check",
        "mutating": "-out|-generate-config-out",
        "destructive": {
            _DESTROYS: "destroy, run-all|run destroy, apply -destroy|--destroy",
            "changes infrastructure with nobody reading the plan": "** apply -auto-approve|--auto-approve",
            "discards state": "state rm|push, workspace delete, force-unlock",
        },
    },
    "pulumi cdk cdktf sam serverless sls vagrant": {
        "help": True,
        "values": "-s --stack --profile --stage",
        "safe": "version|whoami|status, stack ls|output",
        "destructive": {_DESTROYS: "destroy|down|delete|remove, stack rm, state delete"},
    },
    "aws": {
        "values": "--profile --region --output --query --endpoint-url --exclude --include",
        "safe": """
            ** help $, * describe-*|list-*|get-*|head-*|lookup-*|filter-*|scan|query|wait|tail, s3 ls,
            configure list|get
        """,
        "mutating": "s3api get-object*",
        "rehearsal": "--dryrun|--dry-run",
        "writes": {"s3 cp|sync|mv s3://*": "3:4/"},
        "destructive": {
            _DELETES: """
                * delete-*|terminate-*|purge-*|deregister-*|batch-delete-*|schedule-key-deletion,
                s3 rm|rb, s3 sync --delete
            """
        },
    },
    "gcloud az doctl": {
        "help": True,
        "values": "--project --zone --region --format --filter -g --resource-group -n --name -o --query --command",
        "safe": "version|info, ** list|describe|show|ls|get-value|get-iam-policy|read",
        "mutating": "** create|update|set|deploy|start|stop|add|ssh|invoke|cp|run-command",
        "destructive": {_DELETES: "** delete|delete-batch|purge|destroy|rm, storage rsync --delete-unmatched-*"},
    },
    "gsutil rclone s3cmd": {
        "safe": "ls|lsd|lsl|du|cat|stat|size|version",
        "rehearsal": "--dry-run, rsync -n",
        "destructive": {_DELETES: "rm|rb|del|delete|purge, rsync -d, sync"},
    },
    "fly flyctl heroku vercel netlify railway wrangler firebase supabase": {
        "help": True,
        "values": "-a --app --project",
        "safe": "status|logs|whoami|version|ls|list|ps|inspect, * list|ls, *:list|*:info",
        "destructive": {
            _DELETES: "destroy|delete|remove|rm|*:destroy|*:delete, * destroy|delete, * * delete",
            "empties the database": "db reset, pg:reset",
        },
    },
    "vault": {
        "safe": "status|read|list, kv get|list",
        "destructive": {"deletes secrets": "** delete|destroy, secrets disable"},
    },
}
