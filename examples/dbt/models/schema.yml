sources:
  - name: retail
    tables: [{name: customer}, {name: orders}, {name: sale}]

models:
  - name: customer_orders
    description: Orders from one database, with their masked customers from another
    columns:
      - name: order_id
        data_tests: [unique, not_null]
  - name: orders_by_city
    description: A table, built anew by each run
    columns:
      - name: city
        data_tests: [unique]
