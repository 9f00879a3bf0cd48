"""Prints what the address that `show` gives holds, and what its server says."""

import base64
import json
import urllib.request
import zlib

import kernels
import tilescope

address, _, fragment = tilescope.show(kernels.fused, browser=False, block=False).url.partition("#token=")
token, _, packed = fragment.partition("&v1=")
request = urllib.request.Request(f"{address}api/v1/runner", headers={"Authorization": f"Bearer {token}"})
runner = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
print(json.dumps({"link": json.loads(zlib.decompress(base64.urlsafe_b64decode(packed + "=="))), "runner": runner}))
