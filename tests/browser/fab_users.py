"""Sets up the FAB auth manager's tables and users in one process. The password comes on stdin."""

import sys

# Each role's permissions, beside those that Airflow's own pages need.
_ROLES = {
    "ads_editor": [("can_read", "DAG:ads_daily"), ("can_edit", "DAG:ads_daily")],
    "mixed": [
        ("can_read", "DAG:ads_daily"),
        ("can_read", "DAG:mats_daily"),
        ("can_edit", "DAG:mats_daily"),
    ],
    "nobody": [],
}
_USERS = {"aiko": "ads_editor", "milo": "mixed", "nina": "nobody", "vera": "Viewer"}
_SHELL = [("can_read", "Website"), ("can_read", "Plugins")]


def main(password):
    from airflow import settings
    from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder
    from airflow.providers.fab.auth_manager.models.db import FABDBManager

    FABDBManager(settings.Session()).upgradedb()
    with get_application_builder() as builder:
        security = builder.sm
        security.sync_roles()
        for name, permissions in _ROLES.items():
            role = security.add_role(name)
            for permission in permissions + _SHELL:
                security.add_permission_to_role(role, security.create_permission(*permission))
        for user, role in _USERS.items():
            email = f"{user}@example.com"
            assert security.add_user(user, user, "Test", email, security.find_role(role), password)


if __name__ == "__main__":
    main(sys.stdin.read())
