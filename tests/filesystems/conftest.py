from tests.filesystems.fixtures import clean_slate, gcs, gcs_endpoint, mounted, s3, s3_endpoint, web

__all__ = ["clean_slate", "gcs", "gcs_endpoint", "mounted", "s3", "s3_endpoint", "web"]
