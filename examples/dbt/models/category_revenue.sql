{{ config(materialized='materialized_view', schema='marts') }}

select category, sum(quantity * price) as revenue
from {{ source('retail', 'sale') }}
group by category
