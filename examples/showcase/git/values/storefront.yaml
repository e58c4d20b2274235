settings:
  CURRENCY: EUR
  PAGE_SIZE: 24
