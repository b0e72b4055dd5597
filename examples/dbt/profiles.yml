retail:
  target: demo
  outputs:
    demo:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('PGPORT', '5433') | int }}"
      user: demo
      password: "{{ env_var('PGPASSWORD') }}"
      dbname: retail
      schema: analytics
      threads: 4
