"""The custom resources as pydantic models. The CRDs and the API reference are made from them."""
