"""The parcel inspector: a dock that shows why a parcel has its crop, and takes corrections."""
