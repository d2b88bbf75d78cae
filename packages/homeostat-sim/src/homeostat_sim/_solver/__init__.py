"""Solves the equations of models: integration, switching and roots. The routines in here run inside the kernel."""
