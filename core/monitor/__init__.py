"""What happened in each field: cuts and harvests, zones, and the outlook."""
