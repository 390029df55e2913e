"""What each event adds to the sums, and the figures that follow from them. Nothing here touches the store."""
