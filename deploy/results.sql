-- Run once, when PostgreSQL's volume is new. Mihari's login has no rights on Airflow's tables.
\getenv password RESULTS_PASSWORD
CREATE ROLE mihari LOGIN PASSWORD :'password';
CREATE DATABASE mihari OWNER mihari;
