from small_models import small_model  # noqa: F401
