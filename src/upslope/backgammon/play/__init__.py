"""A board in the browser. The rules live on the server: the page draws what it is told and reports clicks."""
