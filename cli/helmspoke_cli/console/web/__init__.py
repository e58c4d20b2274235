"""What all pages share: the visit, rendering, addresses, paging and live updates."""
