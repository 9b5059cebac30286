"""The FastAPI application."""

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from app.api.access import OwnSiteOnly, PrivateResponses, check_key
from app.api.errors import documented, handle_errors
from app.api.gateway import Gateway
from app.api.routes import cases, jobs, models, operations, results, review, submit
from app.page.mount import mount_page

DESCRIPTION = """Post a scan to `/segment`, poll the job, and download its mask and measurements.

    curl -F file=@scan.nii.gz -F model=hippocampus http://127.0.0.1:8000/segment

For research use; this is not a medical device."""


def create_app(gateway: Gateway) -> FastAPI:
    app = FastAPIOffline(
        title="BiSegMamba",
        version="1",
        description=DESCRIPTION,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.gateway = gateway
    if not gateway.settings.api_key:
        app.add_middleware(OwnSiteOnly)
    app.add_middleware(PrivateResponses)
    handle_errors(app)
    for routes in (submit, cases, jobs, results, review, models, operations):
        app.include_router(
            routes.router, dependencies=[Depends(check_key)], responses=documented(401, 403, 422)
        )
    app.include_router(operations.health)
    mount_page(app)
    return app
