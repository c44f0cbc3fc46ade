"""MySQL connections where Airflow's own provider, which needs a C compiler, is not installed."""

import json
from typing import Any

from airflow.providers.common.sql.hooks.sql import DbApiHook


class PyMySqlHook(DbApiHook):
    """Takes the provider's extras `ssl`, `ssl_mode` and `unix_socket`."""

    conn_name_attr = "mysql_conn_id"

    def get_conn(self) -> Any:
        import pymysql

        connection, extra = self.connection, self.connection_extra
        ssl = extra.get("ssl") or {}
        ssl = json.loads(ssl) if isinstance(ssl, str) else dict(ssl)
        mode = extra.get("ssl_mode", "").upper()
        if mode in ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
            ssl |= {"verify_mode": mode != "REQUIRED", "check_hostname": mode == "VERIFY_IDENTITY"}
        return pymysql.connect(
            host=connection.host,
            port=connection.port or 3306,
            user=connection.login,
            password=connection.password or "",
            database=connection.schema or None,
            unix_socket=extra.get("unix_socket"),
            ssl=ssl or None,
        )
