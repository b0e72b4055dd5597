{% snapshot order_history %}
{{ config(unique_key='order_id', strategy='check', check_cols=['status']) }}

select order_id, status from {{ source('retail', 'orders') }}
{% endsnapshot %}
