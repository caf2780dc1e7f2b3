"""A daily report. Run it twice: the second run calls nothing. `python3 report.py changed` invalidates first."""
import sys

from reprise_http import post, task

ORDERS = {"name": "list_orders", "kind": "read", "version": 1}
SUMMARY = {"name": "summary", "kind": "step", "version": 1}
EMAIL = {"name": "send_email", "kind": "write", "once": "task"}


def list_orders(shop):
    print("ran list_orders")
    return [{"id": 9007199254740993, "shop": shop, "total": 120}, {"id": 18, "shop": shop, "total": 45}]


def summarise(orders):
    print("ran summary")
    return f"{len(orders)} orders, the first is {orders[0]['id']}"


def send_email(to, text):
    print("ran send_email")


if "changed" in sys.argv:
    post("invalidations", spaces=["orders/acme"])

with task("daily-report", "acme", "2027-01-04") as step:
    orders = step(ORDERS, list_orders, args=["acme"], reads=["orders/acme"])
    text = step(SUMMARY, lambda: summarise(orders))
    step(EMAIL, send_email, args=["ops@example.com", text], key="ops@example.com", writes=[])
    print(text)
