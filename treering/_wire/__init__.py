"""What clients and services share, and users need not see: conversion, channels and statuses."""
