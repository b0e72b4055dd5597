{{ config(materialized='table', schema='marts') }}

select city, count(*) as orders, count(*) filter (where is_final) as finished
from {{ ref('customer_orders') }}
left join {{ ref('statuses') }} using (status)
group by city
