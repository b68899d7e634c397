"""The editor that the demo and `review` share. Needs the `demo` extra.

The browser holds the open clip's pictures and marks, so stepping and editing need no server. The server streams a clip
once (`reel.py`), and works out the beats for any marks that it is sent (`summary.py`). The script is in `static/`.
"""

from echokeyframe.errors import require_extra

require_extra("demo")
