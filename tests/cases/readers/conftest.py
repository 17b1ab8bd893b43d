from tests.cases.review.conftest import library, own_home  # noqa: F401
