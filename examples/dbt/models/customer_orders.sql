select order_id, ordered, status, name as customer, city
from {{ source('retail', 'orders') }}
join {{ source('retail', 'customer') }} using (customer_id)
