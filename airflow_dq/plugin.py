from airflow.plugins_manager import AirflowPlugin


class QualityPlugin(AirflowPlugin):
    name = "airflow_dq"
