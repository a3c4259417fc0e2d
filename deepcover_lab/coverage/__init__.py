"""Many pairs at once: choosing them, measuring, generating, and the suites that result."""
