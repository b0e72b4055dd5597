{{ config(materialized='incremental', incremental_strategy='merge', unique_key='ordered') }}

select ordered, count(*) as orders
from {{ ref('customer_orders') }}
{% if is_incremental() %}
where ordered >= (select max(ordered) from {{ this }})
{% endif %}
group by ordered
